"""Every option, declared once. The Python calls and the command line are both made from these."""
