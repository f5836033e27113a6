-- { trades(first: 50, orderBy: BLOCK_DESC, after: "WyI1OWIyMmQiLDUsIngiXQ==") { nodes { id } pageInfo { hasNextPage hasPreviousPage endCursor } } }
select case when fits then c0 end from
(select *, octet_length(c0)::bigint <= 32000000 as fits from
(select coalesce(
(select concat('{"nodes":[', string_agg(concat('{"id":', to_json(t1."id"), '}'), ',') filter (where t1."#place" <= 50), '],"pageInfo":{"hasNextPage":', (count(*) > 50)::text, ',"hasPreviousPage":', (
(select 1 from "app"."trades" t1 where ((t1."block") >= ($1::integer) and ((t1."block") > ($1::integer) or (t1."block" = $1::integer and ((t1."id") < ($2::text) or (t1."id" = $2::text and true))))) order by t1."block", t1."id" desc limit 1) is not null)::text, ',"endCursor":', coalesce('"' || max(replace(encode(convert_to(concat('["59b22d",', t1."#0", ',', to_json(t1."#1"), ']'), 'utf8'), 'base64'), chr(10), '')) filter (where t1."#place" = least(t1."#fetched", 50)) || '"', 'null'), '}}') from
(select *, row_number() over () as "#place", count(*) over () as "#fetched" from
(select t1.*, t1."block" as "#0", t1."id" as "#1" from "app"."trades" t1 where ((t1."block") <= ($1::integer) and ((t1."block") < ($1::integer) or (t1."block" = $1::integer and (t1."id") > ($2::text)))) order by t1."block" desc, t1."id" limit 51) t1) t1), 'null') as c0 offset 0) fields) measured
