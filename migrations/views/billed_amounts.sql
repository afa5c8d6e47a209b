create or replace view billed_amounts as
select source, subscription_id, since, case when lapses_at >= now() then null else until end as until, mrr::numeric
from billed_spans
-- Until its next invoice is late, the last known amount stands.
where case when lapses_at >= now() then mrr is not null else until is distinct from since end;
