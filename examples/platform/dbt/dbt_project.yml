name: revenue
profile: warehouse
flags:
  send_anonymous_usage_stats: false
models:
  revenue:
    stg_orders:
      +materialized: view
    daily_revenue:
      +materialized: table
