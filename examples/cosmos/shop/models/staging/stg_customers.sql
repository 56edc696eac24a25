select customer_id, lower(email) as email, country_code, updated_at
from {{ source('landing', 'customers') }}
