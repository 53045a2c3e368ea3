//! The manual page. It is one page with a section for each command, so that one file installs it.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

const EXAMPLES: [(&str, &str); 4] = [
    ("tracemon init app.log > app.mon", "Writes a first rule file for a log."),
    ("tracemon events app.mon app.log", "Shows what each line becomes."),
    ("tracemon check app.mon --follow app.log", "Checks the log as it grows."),
    ("tracemon check sshd auth.log", "Checks a log with a monitor that is compiled in."),
];

pub fn write(command: Command, out: &mut dyn Write) -> io::Result<()> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let (page, mut text) = (Man::new(command.clone()), Vec::new());
    page.render_title(&mut text)?;
    page.render_name_section(&mut text)?;
    page.render_synopsis_section(&mut text)?;
    page.render_description_section(&mut text)?;
    page.render_options_section(&mut text)?;
    writeln!(text, ".SH COMMANDS")?;
    for each in command.get_subcommands().filter(|each| !each.is_hide_set()) {
        let (page, mut section) = (Man::new(each.clone().mut_arg("help", |help| help.hide(true))), Vec::new());
        page.render_synopsis_section(&mut section)?;
        page.render_description_section(&mut section)?;
        page.render_options_section(&mut section)?;
        writeln!(text, ".SS {}", each.get_name())?;
        for line in String::from_utf8_lossy(&section).lines() {
            match line {
                ".SH DESCRIPTION" => writeln!(text, ".PP")?,
                _ if line.starts_with(".SH") => {}
                _ => writeln!(text, "{line}")?,
            }
        }
    }
    let mut examples = Roff::new();
    examples.control("SH", ["EXAMPLES"]);
    for (line, meaning) in EXAMPLES {
        examples.control("TP", []).text([roman(line)]).text([roman(meaning)]);
    }
    examples.to_writer(&mut text)?;
    out.write_all(&text)
}
