-- { trade(id: "x") { id block amount madeAt hash } }
select case when fits then c0 end from
(select *, octet_length(c0)::bigint <= 32000000 as fits from
(select coalesce(
(select concat('{"id":', to_json(t1."id"), ',"block":', t1."block", ',"amount":', case when t1."amount" is null then 'null' else concat('"', t1."amount", '"') end, ',"madeAt":', to_json(t1."made_at"), ',"hash":', case when t1."hash" is null then 'null' else concat( E'"\\\\x', encode(t1."hash", 'hex'), '"') end, '}') from "app"."trades" t1 where t1."id" = $1::text limit 1), 'null') as c0 offset 0) fields) measured
