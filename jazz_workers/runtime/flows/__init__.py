"""Running a flow's own code: replaying it against its journal, and carrying out the steps that it asks for."""
