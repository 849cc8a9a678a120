// The doctor command runs this, so that it need not know where the binary is looked for. It changes nothing.
import { supplied } from "./binary.js"

console.log(JSON.stringify(supplied() ?? {}))
