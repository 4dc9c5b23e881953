"""Which files a project has, what they hold, and which includes which."""
