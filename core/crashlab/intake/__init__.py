"""Parses bug reports. The entry point is `report_parser.read_report`."""
