-- { trades(filter: { block: { greaterThan: 1, lessThan: 9 } }) { groupedAggregates(groupBy: TRADER_ID, orderBy: SUM_AMOUNT_DESC, first: 10) { keys sum { amount } } } }
select case when fits then c0 end from
(select *, octet_length(c0)::bigint <= 32000000 as fits from
(select coalesce(concat('{"groupedAggregates":[',
(select string_agg(groups.item, ',') from
(select concat('{"keys":[', to_json(t1."trader_id"::text), '],"sum":{"amount":"', coalesce(sum(t1."amount"), 0), '"}}') as item from "app"."trades" t1 where (t1."block" < $1::integer and t1."block" > $2::integer) group by t1."trader_id" order by coalesce(sum(t1."amount"), 0) desc, t1."trader_id" limit 10) groups), ']}'), 'null') as c0 offset 0) fields) measured
