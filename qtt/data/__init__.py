"""Reading and checking users' data: blocks, subsamples and summaries of many rows."""
