-- { _metadata { chain lastProcessedHeight } }
select case when fits then c0 end from
(select *, octet_length(c0)::bigint <= 32000000 as fits from
(select coalesce(
(select concat('{"chain":', coalesce(to_json(max(value #>> '{}') filter (where key = 'chain'))::text, 'null'), ',"lastProcessedHeight":', coalesce(max(value #>> '{}') filter (where key = 'lastProcessedHeight'), 'null'), '}') from "app"."_metadata_1" t1), 'null') as c0 offset 0) fields) measured
