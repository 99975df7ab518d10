"""The front that users call: `js.fit`, `js.load` and `Fit`."""
