"""What belongs to neither package alone: messages, tables, files, pages, cores and gamma draws."""
