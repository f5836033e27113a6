-- { trades(first: 20, orderBy: BLOCK_DESC, filter: { block: { lessThan: 9 } }) { nodes { id trader { id funds } } } }
select case when fits then c0 end from
(select *, octet_length(c0)::bigint <= 32000000 as fits from
(select coalesce(
(select concat('{"nodes":[', string_agg(concat('{"id":', to_json(t1."id"), ',"trader":', coalesce(
(select concat('{"id":', to_json(t2."id"), ',"funds":"', t2."funds", '"}') from "app"."traders" t2 where t2."id" = t1."trader_id" limit 1), 'null'), '}'), ','), ']}') from
(select t1.* from "app"."trades" t1 where t1."block" < $1::integer order by t1."block" desc, t1."id" limit 20) t1), 'null') as c0 offset 0) fields) measured
