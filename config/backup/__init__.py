"""Backups, which any database and any later release can restore.

A backup is gzipped JSON Lines. The first line is a header, with the secret key and the applied migrations. Each
table follows as `{"table", "columns"}` and then an array for each row. Journal files follow as `{"journal"}`, and
the last line is `{"rows"}`, the number of rows in all.
"""

FORMAT = "turnout-backup"
VERSION = 1
