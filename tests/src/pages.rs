//! The console over HTTP, as a person reads it and a browser submits it.

use reqwest::{Response, Url};

use crate::Node;

/// A page as it was sent.
pub struct Page {
    pub url: Url,
    pub status: u16,
    pub html: String,
}

impl Page {
    async fn of(answer: Response) -> Self {
        Self { url: answer.url().clone(), status: answer.status().as_u16(), html: answer.text().await.unwrap() }
    }

    /// Without the markup.
    pub fn text(&self) -> String {
        unescaped(&self.html.split('<').filter_map(|part| Some(part.split_once('>')?.1)).collect::<String>())
    }

    #[track_caller]
    pub fn shows(&self, expected: &[&str]) -> &Self {
        let text = self.text();
        expected.iter().for_each(|words| assert!(text.contains(words), "{} lacks {words}: {text}", self.url));
        self
    }

    #[track_caller]
    pub fn lacks(&self, unwanted: &[&str]) -> &Self {
        let text = self.text();
        unwanted.iter().for_each(|words| assert!(!text.contains(words), "{} has {words}: {text}", self.url));
        self
    }

    /// Where the first link leads whose text starts so.
    #[track_caller]
    pub fn link(&self, label: &str) -> String {
        let tag =
            self.html.split("<a ").find(|tag| tag.split_once('>').is_some_and(|(_, text)| text.starts_with(label)));
        let target =
            self.url.join(&attribute(tag.unwrap_or_else(|| panic!("no link {label}: {}", self.html)), "href").unwrap());
        let target = target.unwrap();
        format!("{}?{}", target.path(), target.query().unwrap_or_default())
    }

    /// The first form that has a button with this label, with its hidden fields.
    #[track_caller]
    pub fn form(&self, label: &str) -> Form {
        let is_button =
            |tag: &&str| tag.split_once('>').is_some_and(|(_, text)| text.starts_with(&format!("{label}</button>")));
        let forms = self.html.split("<form").skip(1).filter_map(|form| form.split("</form>").next());
        let mut found = forms.filter_map(|form| Some((form, form.split("<button").skip(1).find(is_button)?)));
        let (form, button) = found.next().unwrap_or_else(|| panic!("no button {label}: {}", self.html));
        let target = attribute(button, "formaction").or_else(|| attribute(form, "action")).unwrap_or_default();
        let hidden = form.split("<input").filter(|tag| tag.starts_with(r#" type="hidden""#));
        let fields = hidden.map(|tag| (attribute(tag, "name").unwrap(), attribute(tag, "value").unwrap()));
        Form { target: self.url.join(&target).unwrap(), fields: fields.collect() }
    }
}

#[derive(Clone)]
pub struct Form {
    target: Url,
    fields: Vec<(String, String)>,
}

impl Form {
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.fields.retain(|(known, _)| known != name);
        self.fields.push((name.into(), value.into()));
        self
    }
}

impl Node {
    pub async fn page(&self, path: &str) -> Page {
        Page::of(self.get(path).await).await
    }

    /// To this node, whichever has shown the form.
    pub async fn submit(&self, form: &Form) -> Page {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&form.fields).finish();
        let target = format!("{}{}?{}", self.admin, form.target.path(), form.target.query().unwrap_or_default());
        let request = self.http.post(target).header("Content-Type", "application/x-www-form-urlencoded");
        Page::of(request.body(body).send().await.unwrap()).await
    }
}

/// Of the tag with which `html` begins.
fn attribute(html: &str, name: &str) -> Option<String> {
    let (_, rest) = html.split('>').next()?.split_once(&format!("{name}=\""))?;
    Some(unescaped(rest.split('"').next()?))
}

fn unescaped(html: &str) -> String {
    html.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
