"""The rules about dtypes that changed: masks, quotients and filled tensors."""
