"""`quidpro report`: plots and tables that compare runs, on one HTML page."""
