#[cfg(test)]
mod tests { #![cfg(unix)] fn helper() {} }
impl<'a, T: Into<Vec<u8>>> Shape for &'a Wrap<T> where T: Copy {
    async fn f(&self, k: Kind) -> u32 {
        let n = match k { Kind::A(x) if x > 3 && ready() => x, _ => return 0 };
        'outer: while let Some(b) = next().await { if b { break 'outer; } }
        let Some(v) = get(|x| x + 1)? else { println!("none"); return 1 };
        n + v
    }
}
