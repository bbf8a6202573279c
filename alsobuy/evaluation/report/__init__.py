"""HTML reports: one file each, with inline SVG and nothing to fetch."""
