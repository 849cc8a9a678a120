package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/textutil"
)

func newProjectsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "projects",
		Short: "List the archive's projects, or merge two",
		Long: `List the projects of which the archive has something, the last used first.
The --project of search, forget and archive export takes an id from this list too.`,
		Example: "  " + name + " projects\n  " + name + " projects --json",
		Args:    takes(0, 0),
		RunE: reading(func(cmd *cobra.Command, a *archive.Archive, _ []string) error {
			list, err := listProjects(cmd.Context(), a)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printStoredJSON(cmd.OutOrStdout(), list)
			case len(list) == 0:
				cmd.PrintErrln("The archive has no project yet.")
				return nil
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ID\tCONVERSATIONS\tNOTES\tCOMMITS\tPATH\tREMOTE")
			cell := func(text string) string { return textutil.Printable(textutil.Line(text, 1000)) }
			for _, p := range list {
				if p.Gone {
					p.Path += " (gone)"
				}
				fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\t%s\n", p.ID, p.Conversations, p.Notes, p.Commits, cell(p.Path), cell(strings.Join(p.Remotes, ", ")))
			}
			return table.Flush()
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print an array, with every path at which each was seen")
	cmd.AddCommand(newProjectsMergeCommand())
	return cmd
}

type listedProject struct {
	archive.Project
	Notes   int  `json:"notes"`
	Commits int  `json:"commits"`
	Gone    bool `json:"gone"` // no checkout is where it was last seen
}

func listProjects(ctx context.Context, a *archive.Archive) ([]listedProject, error) {
	surveyErr := project.Survey(ctx, a)
	projects, err := a.Projects()
	list := make([]listedProject, len(projects))
	for i, p := range projects {
		notes, notesErr := a.Length(archive.NotesPrefix + p.Key)
		commits, commitsErr := a.Length(archive.CommitsPrefix + p.Key)
		folders, foldersErr := project.Folders(a, p.Key)
		list[i], err = listedProject{p, notes, commits, len(folders) == 0}, cmp.Or(err, notesErr, commitsErr, foldersErr)
	}
	return list, cmp.Or(surveyErr, err)
}

func newProjectsMergeCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "merge FROM INTO",
		Short: "Make one project part of another",
		Long: `Move a project's conversations, notes and commits into another, which its folders
then belong to. Name each by its folder or its id. This cannot be undone.

On a terminal the command asks first. Elsewhere it needs --yes.`,
		Example:           "  " + name + " projects merge ~/old/shop .\n  " + name + " projects merge 3fa81c07 ~/src/shop --yes",
		Args:              takes(2, 2),
		ValidArgsFunction: completeFiles,
		RunE: reading(func(cmd *cobra.Command, a *archive.Archive, args []string) error {
			if args[0] == "" || args[1] == "" {
				return errors.New("FROM and INTO cannot be empty")
			}
			surveyErr := project.Survey(cmd.Context(), a)
			into, intoErr := projectOf(cmd.Context(), a, args[1], project.Register)
			from, err := wholeProject(cmd.Context(), a, args[0])
			switch err = cmp.Or(surveyErr, intoErr, err); {
			case err != nil:
				return err
			case from.Key == into.Key:
				return fmt.Errorf("%q and %q are one project already", args[0], args[1])
			case from.ID == "":
				return fmt.Errorf("the archive has nothing of %q", args[0])
			case into.ID == "" && project.Locate(into.Path).Kind == project.Unknown:
				return fmt.Errorf("%q is neither a folder nor a project's id", args[1])
			}
			what := textutil.Printable(fmt.Sprintf("%s (%s) into %s", from.Path, from.ID, into.Path))
			switch {
			case yes:
			case !isTerminalStream(cmd.InOrStdin()):
				return fmt.Errorf("this would merge %s; pass --yes to go ahead", what)
			case !confirm(cmd, "Merge "+what):
				return errors.New("nothing was merged")
			}
			if err := a.MergeProject(cmd.Context(), from.Key, into.Key); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Merged %s.\n", what)
			return err
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

// confirm asks on the terminal. No answer is a no.
func confirm(cmd *cobra.Command, question string) bool {
	cmd.PrintErrf("%s? This cannot be undone. [y/N] ", question)
	var answer string
	_, _ = fmt.Fscanln(cmd.InOrStdin(), &answer)
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// folderOf gives the top of the repository that holds dir, or the current one for "". A folder that is gone stays as it is named.
func folderOf(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	return project.Root(dir), err
}

// projectOf gives the project that a folder or an id names, or the current one for "". One of which the archive has nothing
// has only its key and path.
func projectOf(ctx context.Context, a *archive.Archive, named string, mode project.Mode) (archive.Project, error) {
	path, err := filepath.Abs(named)
	if err != nil {
		return archive.Project{}, err
	}
	key, nameErr := project.Named(ctx, a, path, mode)
	list, err := a.Projects()
	found := archive.Project{Key: key, Path: project.Root(path)}
	for _, p := range list {
		if p.ID == named && project.Locate(path).Kind == project.Unknown {
			return p, nil
		} else if p.Key == key {
			found = p
		}
	}
	return found, cmp.Or(nameErr, err)
}

// wholeProject is projectOf for a command that takes all of a project. It refuses a folder that is only a part of one:
// whoever names a subfolder, a work tree or one of two clones does not expect the rest to go with it.
func wholeProject(ctx context.Context, a *archive.Archive, named string) (archive.Project, error) {
	p, err := projectOf(ctx, a, named, project.Follow)
	if err != nil || p.ID == "" || p.ID == named {
		return p, err
	}
	path, _ := filepath.Abs(named)
	folders, err := project.Folders(a, p.Key)
	here, absent := os.Stat(path)
	whole := absent != nil && path == p.Path
	other := p.Path
	for _, f := range folders {
		top, _ := os.Stat(f.Path)
		if whole = os.SameFile(here, top); !whole {
			other = f.Path
			break
		}
	}
	if len(folders) == 0 && absent == nil { // it has not been seen since it came here
		top, _ := os.Stat(project.Root(path))
		whole = os.SameFile(here, top)
	}
	if err == nil && !whole {
		err = fmt.Errorf("%q is only a part of the project at %q; for all of that, name it by its id, %s", named, other, p.ID)
	}
	return p, err
}
