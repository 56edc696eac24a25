select
    day,
    sum(net_amount) as revenue,
    count(distinct customer_key) as customers
from {{ ref('stg_orders') }}
group by day
