"""Vector and thread code for CPUs, whatever emits it. `pipeline` lists the passes, and `report` checks their log."""
