"""Files in and out: tables, molecules, graphs and stored folders."""
