"""What is wrong now. `examination` finds symptoms, `grouping` joins those with one cause, and `answer` words them."""
