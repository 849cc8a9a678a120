package store

import (
	"errors"
	"fmt"
)

// Inventory is what a database holds, without any content.
type Inventory struct {
	Sessions map[string]int64 // when each was last used
	Identity string           // differs in another database, and once this one has been migrated or rebuilt
	Pages    int64            // never falls while Identity stays; 0 for a database that shrinks by itself
}

// Inventory lists the sessions of the newest schema. Those that a migration left in an older one are not OpenCode's any more.
func (db *Database) Inventory() (Inventory, error) {
	for _, s := range schemas {
		if !db.tables[s.table] {
			continue
		}
		found := Inventory{Sessions: map[string]int64{}}
		var id string
		var used, version, created int64
		err := db.each("SELECT id, time_updated FROM "+s.table, nil, []any{&id, &used}, func() { found.Sessions[id] = used })
		if err == nil { // after the list, so that a migration in between changes the identity
			err = db.QueryRow("SELECT schema_version, page_count * (auto_vacuum = 0) FROM pragma_schema_version, pragma_page_count, pragma_auto_vacuum").
				Scan(&version, &found.Pages)
		}
		if err == nil && db.tables["migration"] {
			err = db.QueryRow("SELECT coalesce(min(time_completed), 0) FROM migration").Scan(&created)
		}
		found.Identity = fmt.Sprint(created, " ", version)
		return found, err
	}
	return Inventory{}, errors.New("the database has no table of OpenCode's sessions")
}
