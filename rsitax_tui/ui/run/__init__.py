"""The Run screen: Live, Tasks, State and Tax, under one playhead."""
