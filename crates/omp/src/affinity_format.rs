//! A thread's description of where it runs (OpenMP 5.2, section 21.2.5).

use raddle_topology::affinity;

use crate::Member;
use crate::runtime::TABLES;

pub(crate) const DEFAULT: &str = "level %L thread %n of %N tid %i affinity %A";
/// The most that `format!` takes.
const MAX_FIELD_WIDTH: usize = u16::MAX as usize;

pub fn get() -> Vec<u8> {
    TABLES.with(|tables| tables.affinity_format.clone())
}

pub fn set(format: &[u8]) {
    TABLES.with(|tables| tables.affinity_format = format.to_vec());
}

/// Fills in `format` for the calling thread. An empty format stands for the current one.
pub fn expand(format: &[u8]) -> Vec<u8> {
    let member = Member::current();
    let format = if format.is_empty() { get() } else { format.to_vec() };
    let (mut text, mut rest) = (Vec::new(), &format[..]);
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' || accept(&mut rest, b'%') {
            text.push(byte);
            continue;
        }
        let (zeros, right) = (accept(&mut rest, b'0'), accept(&mut rest, b'.'));
        let digits = take_while(&mut rest, u8::is_ascii_digit).iter();
        let width = digits
            .fold(0, |width, digit| MAX_FIELD_WIDTH.min(width * 10 + usize::from(digit - b'0')));
        let name = if accept(&mut rest, b'{') {
            let name = take_while(&mut rest, |&byte| byte != b'}');
            accept(&mut rest, b'}');
            name
        } else {
            rest.split_off(..1).unwrap_or_default()
        };
        let field = match (field(member, name), right) {
            (Ok(number), true) if zeros => format!("{number:0width$}"),
            (Ok(number), true) => format!("{number:>width$}"),
            (Ok(number), false) => format!("{number:<width$}"),
            (Err(words), true) => format!("{words:>width$}"),
            (Err(words), false) => format!("{words:<width$}"),
        };
        text.extend(field.bytes());
    }
    text
}

/// The same as a line to display.
pub fn line(format: &[u8]) -> Vec<u8> {
    [&expand(format)[..], b"\n"].concat()
}

/// A number, or else words.
fn field(member: &Member, name: &[u8]) -> Result<i64, String> {
    match name {
        b"t" | b"team_num" => Ok(member.league().team.into()),
        b"T" | b"num_teams" => Ok(member.league().teams.into()),
        b"L" | b"nesting_level" => Ok(member.level().into()),
        b"n" | b"thread_num" => Ok(member.index().into()),
        b"N" | b"num_threads" => Ok(member.team_size().into()),
        b"a" | b"ancestor_tnum" => Ok(member
            .ancestor(member.level().wrapping_sub(1))
            .map_or(-1, |(index, _)| index.into())),
        b"P" | b"process_id" => Ok(std::process::id().into()),
        // SAFETY: the call has no arguments and no preconditions.
        b"i" | b"native_thread_id" => Ok(unsafe { libc::syscall(libc::SYS_gettid) }),
        b"H" | b"host" => Err(host_name()),
        b"A" | b"thread_affinity" => Err(affinity::current().unwrap_or_default().to_string()),
        _ => Err("undefined".into()),
    }
}

fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: it writes at most the stated number of bytes.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    String::from_utf8_lossy(take_while(&mut &name[..], |&byte| byte != 0)).into_owned()
}

fn accept(rest: &mut &[u8], byte: u8) -> bool {
    rest.first() == Some(&byte) && rest.split_off_first().is_some()
}

fn take_while<'a>(rest: &mut &'a [u8], wanted: fn(&u8) -> bool) -> &'a [u8] {
    let length = rest.iter().take_while(|byte| wanted(byte)).count();
    rest.split_off(..length).unwrap_or_default()
}
