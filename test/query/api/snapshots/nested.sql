-- { trader(id: "x") { funds trades(first: 10, orderBy: BLOCK_DESC) { totalCount nodes { id } } } }
select case when fits then c0 end from
(select *, octet_length(c0)::bigint <= 32000000 as fits from
(select coalesce(
(select concat('{"funds":"', t1."funds", '","trades":',
(select concat('{"totalCount":',
(select count(*) from "app"."trades" t2 where t2."trader_id" = t1."id"), ',"nodes":[', string_agg(concat('{"id":', to_json(t2."id"), '}'), ','), ']}') from
(select t2.* from "app"."trades" t2 where t2."trader_id" = t1."id" order by t2."block" desc, t2."id" limit 10) t2), '}') from "app"."traders" t1 where t1."id" = $1::text limit 1), 'null') as c0 offset 0) fields) measured
