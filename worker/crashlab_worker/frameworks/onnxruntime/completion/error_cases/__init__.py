"""Error rules, which are copied into generated scripts. The worker never imports these modules."""
