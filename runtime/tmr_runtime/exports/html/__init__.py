"""The report: one offline page. Its markup, style and scripts are in ``assets``."""
