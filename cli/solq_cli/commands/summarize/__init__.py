"""`solq summarize`: files in, one file of summaries out."""
