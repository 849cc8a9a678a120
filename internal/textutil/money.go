package textutil

import (
	"fmt"
	"math"
)

// Dollars words an amount, with more digits where it is under a cent.
func Dollars(amount float64) string {
	sign, size := "", math.Abs(amount)
	if size < 0.00005 {
		return "$0.00"
	}
	if amount < 0 {
		sign = "-"
	}
	if size < 0.01 {
		return fmt.Sprintf("%s$%.4f", sign, size)
	}
	return fmt.Sprintf("%s$%.2f", sign, size)
}
