"""Runs this working tree's thc2aten over a folder of checkouts, and reports what a maintainer should read."""
