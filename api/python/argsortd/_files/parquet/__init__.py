"""The Parquet format itself, where pyarrow shows too little of it or would change it."""
