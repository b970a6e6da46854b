"""Variables, their digits and features, and trees over them."""
