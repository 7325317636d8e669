"""Results as JSON, tables, figures and pages."""
