"""Where the table lies among the lines of a CSV or a sheet: its separator, header and totals."""
