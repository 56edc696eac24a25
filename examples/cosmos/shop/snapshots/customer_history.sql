{% snapshot customer_history %}
{{ config(unique_key='customer_id', strategy='timestamp', updated_at='updated_at') }}

select customer_id, country_code, updated_at
from {{ ref('stg_customers') }}
{% endsnapshot %}
