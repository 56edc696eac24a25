{{ config(materialized='incremental', unique_key='order_id') }}

select order_id, day, amount
from {{ ref('priced_orders') }}
{% if is_incremental() %}
where day >= (select max(day) from {{ this }})
{% endif %}
