"""The report: what each section of the page shows. The markup is in `templates`."""
