-- { traders(first: 5, blockHeight: "5", filter: { id: { greaterThan: "x" } }) { nodes { id } } }
select case when fits then c0 end from
(select *, octet_length(c0)::bigint <= 32000000 as fits from
(select coalesce(
(select concat('!Block ', $1::bigint, ' is not indexed yet. The newest is ', c.height, '.') from "app"."_chains" c where c.ordinal = 0 and c.height < $1::bigint),
(select concat('!History is no longer kept for ', 'block ', $1::bigint, '. The oldest is ', history_from, '.') from "app"."_log" where history_from > greatest($1::bigint, 0)),
(select concat('{"nodes":[', string_agg(concat('{"id":', to_json(t1."id"), '}'), ','), ']}') from
(select t1.* from /* tailored */ (
(select t1.* from
(select "id", "name", "tier", "funds", "mentor_id", "_block", 9223372036854775807 as "_end_block" from "app"."traders") t1 where t1."_block" <= $1::bigint and t1."_end_block" > $1::bigint and t1."id" > $2::text order by t1."id" limit 6) union all
(select t1.* from
(select "id", "name", "tier", "funds", "mentor_id", "_block", "_end_block" from "app"."_history_traders") t1 where t1."_block" <= $1::bigint and t1."_end_block" > $1::bigint and t1."id" > $2::text order by t1."id" limit 6)) t1 order by t1."id" limit 5) t1), 'null') as c0 offset 0) fields) measured
