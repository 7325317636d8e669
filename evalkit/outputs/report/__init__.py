"""The HTML report. Python works out every figure; the page's scripts only choose and draw them."""
