-- { trader(id: "x", blockHeight: "5") { funds trades(first: 10) { nodes { id trader { tier } } } } }
select case when fits then c0 end from
(select *, octet_length(c0)::bigint <= 32000000 as fits from
(select coalesce(
(select concat('!Block ', $1::bigint, ' is not indexed yet. The newest is ', c.height, '.') from "app"."_chains" c where c.ordinal = 0 and c.height < $1::bigint),
(select concat('!History is no longer kept for ', 'block ', $1::bigint, '. The oldest is ', history_from, '.') from "app"."_log" where history_from > greatest($1::bigint, 0)),
(select concat('{"funds":"', t1."funds", '","trades":',
(select concat('{"nodes":[', string_agg(concat('{"id":', to_json(t2."id"), ',"trader":', coalesce(
(select concat('{"tier":"', t3."tier", '"}') from
(select "id", "name", "tier", "funds", "mentor_id", "_block" from "app"."traders" where id = t2."trader_id" union all
(select "id", "name", "tier", "funds", "mentor_id", "_block" from "app"."_history_traders" where id = t2."trader_id" and "_end_block" > $1::bigint and least("_block", "_end_block") <> "_end_block" order by "_end_block" limit 1)) t3 where t3."_block" <= $1::bigint limit 1), 'null'), '}'), ','), ']}') from
(select t2.* from
(select "id", "trader_id", "pool_id", "block", "size", "amount", "price", "made_at", "hash", "tiers", "extra", "_block", 9223372036854775807 as "_end_block" from "app"."trades" union all select "id", "trader_id", "pool_id", "block", "size", "amount", "price", "made_at", "hash", "tiers", "extra", "_block", "_end_block" from "app"."_history_trades") t2 where t2."_block" <= $1::bigint and t2."_end_block" > $1::bigint and t2."trader_id" = t1."id" order by t2."id" limit 10) t2), '}') from
(select "id", "name", "tier", "funds", "mentor_id", "_block" from "app"."traders" where id = $2::text union all
(select "id", "name", "tier", "funds", "mentor_id", "_block" from "app"."_history_traders" where id = $2::text and "_end_block" > $1::bigint and least("_block", "_end_block") <> "_end_block" order by "_end_block" limit 1)) t1 where t1."_block" <= $1::bigint limit 1), 'null') as c0 offset 0) fields) measured
