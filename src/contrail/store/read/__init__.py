"""Read the derived graph and its history, as one reader may see them.

Whatever finds, lists or names a job or a dataset leaves out those that are hidden, and those of DAGs that the reader
may not see. `access` holds that rule. The other reads give facts about a job or a dataset that was found that way.
"""
