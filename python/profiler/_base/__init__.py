"""What knows no measurement: errors, arguments, text, and where things lie."""
