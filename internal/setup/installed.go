package setup

func installedCopy(string) string { return "" }
