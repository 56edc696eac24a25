"""XCom values: their exact encoding, their storage and their upkeep. `values.XComs` is the way in."""
