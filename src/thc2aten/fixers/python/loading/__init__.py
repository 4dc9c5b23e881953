"""What keeps an operator's module from being imported, other than a name that is gone."""
