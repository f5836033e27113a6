-- Appears in the API as `dailyVolumes`.
create view daily_volumes as
select
  transfers.network,
  transfers."timestamp"::date as day,
  count(*)::integer as transfer_count,
  trim_scale(sum(transfers.value / 10::numeric ^ tokens.decimals)) as volume
from transfers
join tokens on tokens.id = transfers.token_id
group by transfers.network, day;
