select day, sum(amount) as revenue
from {{ ref('sales') }}
group by day
