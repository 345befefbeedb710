"""The functions and operators that a formula can use, with R's meanings."""
