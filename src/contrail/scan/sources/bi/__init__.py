"""What the scans of BI tools share. Each finds what a dashboard needs, and `placing.py` names the datasets."""
