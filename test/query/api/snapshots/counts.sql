-- { trades { totalCount aggregates { count } } }
select case when fits then c0 end from
(select *, octet_length(c0)::bigint <= 32000000 as fits from
(select coalesce(concat('{"totalCount":',
(select coalesce(sum(row_count), 0) from "app"."_row_counts" where table_name = 'trades'), ',"aggregates":{"count":',
(select coalesce(sum(row_count), 0) from "app"."_row_counts" where table_name = 'trades'), '}}'), 'null') as c0 offset 0) fields) measured
