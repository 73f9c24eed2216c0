"""What `Dataset.tokenize` runs: each library's tokenizer, and chat templates."""
