"""Works out fixes. Each must remove its finding and add no error, under the rules of that run."""
