"""Drop test orders, give each order its product's category, and save them as Parquet."""

import argparse
import io
import json

import boto3
import pandas as pd

COLUMNS = ["order_id", "customer_id", "category", "status", "amount", "created_at", "updated_at"]


def clean(orders, products):
    orders = orders[~orders["is_test"]].merge(products, on="sku", how="left")
    orders["status"] = orders["status"].str.lower()
    for column in ("created_at", "updated_at"):
        orders[column] = pd.to_datetime(orders[column])
    return orders[COLUMNS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--bucket", "--orders", "--products", "--output"):
        parser.add_argument(option, required=True)
    args = parser.parse_args()
    s3 = boto3.client("s3")

    reply = json.load(s3.get_object(Bucket=args.bucket, Key=args.orders)["Body"])
    products = pd.read_csv(s3.get_object(Bucket=args.bucket, Key=args.products)["Body"], compression="gzip")
    orders = clean(pd.DataFrame(reply["orders"]), products)

    buffer = io.BytesIO()
    orders.to_parquet(buffer, index=False)
    s3.put_object(Bucket=args.bucket, Key=args.output, Body=buffer.getvalue())
    print(f"Saved {len(orders)} orders")


if __name__ == "__main__":
    main()
